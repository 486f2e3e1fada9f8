"""Results for people to read: tables, figures and pages."""
