"""Strict loopback stand-ins for the services that Athlete talks to."""
