"""Carries out the steps that no model of Athlete's does."""
