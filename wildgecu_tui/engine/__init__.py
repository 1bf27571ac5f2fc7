"""The one process per home that calls models, runs tools and schedules jobs."""
