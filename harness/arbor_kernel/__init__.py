"""Builds, checks and times one kernel against its reference. docs/kernel-harness.md is the manual."""
