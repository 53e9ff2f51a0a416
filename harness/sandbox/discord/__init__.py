"""A local Discord: the REST API, the gateway and the CDN, on one loopback port."""
