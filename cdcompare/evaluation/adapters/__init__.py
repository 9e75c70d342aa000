"""Models from other libraries, whatever form their predictions take. None is imported here."""
