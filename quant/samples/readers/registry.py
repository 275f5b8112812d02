"""Every kind of sample, in the order in which a mixed folder is searched."""

from quantscope.quant.samples.readers import arrays, clips, images, tables

READERS = (images.READER, clips.READER, arrays.READER, tables.READER)
