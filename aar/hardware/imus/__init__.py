"""The motion sensors. Each is an entry in `catalogue` and one C file in aar_firmware/c/sensors."""
