/* Preloaded, it gives UCX a version that nobody knows. */
void ucp_get_version(unsigned* major, unsigned* minor, unsigned* release) {
  *major = 1;
  *minor = 97;
  *release = 0;
}
