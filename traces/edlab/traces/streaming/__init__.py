"""A t-test that runs during capture, and stores no traces."""
