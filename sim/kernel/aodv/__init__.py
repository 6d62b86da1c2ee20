"""AODV. Section numbers refer to RFC 3561."""
