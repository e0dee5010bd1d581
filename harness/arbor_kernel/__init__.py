"""Builds, checks and times one kernel against its reference. docs/write-a-kernel.md is the manual."""
