"""The scheduler, and the workers that it gives steps to."""
