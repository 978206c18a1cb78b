"""The task's own plan, skills, questions and claims."""
