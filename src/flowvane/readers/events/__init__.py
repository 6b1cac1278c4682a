"""The records of Zeek and Suricata that are not flows, read as `schema.EVENT`."""
