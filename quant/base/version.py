"""The release. It stands here because asking the installed package for it would slow every start."""

VERSION = "0.1.0"
