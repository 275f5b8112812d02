"""Icons, as SVG files. Black ones are tinted to suit the theme."""
