"""A build for the simulator."""
