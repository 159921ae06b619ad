"""Timesheet arithmetic."""
