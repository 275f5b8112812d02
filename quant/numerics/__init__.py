"""Arrays in, arrays out: number formats, ranges, histograms, rounding and error measures."""
