"""The graph view. Other code needs only `view.GraphView` and the plain data in `marks`."""
