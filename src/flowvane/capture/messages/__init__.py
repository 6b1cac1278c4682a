"""The DNS, TLS and HTTP messages in packets, decoded into events."""
