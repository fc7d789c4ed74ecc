"""Running a study: labels for every image, then the tables and the report."""
