"""The main window, its menus and bars, and start-up."""
