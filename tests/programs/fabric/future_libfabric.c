/* Preloaded, this makes libfabric seem to be of a later release. */
unsigned fi_version(void) { return 3U << 16; }
