"""Both models' outputs as things to look at: pictures, bars and charts, one viewer for each task."""
