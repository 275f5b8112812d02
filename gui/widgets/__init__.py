"""The theme, the icons, and small parts that know no model."""
