"""What every other layer uses: progress, reasons, caches, and numbers as the user reads them."""
