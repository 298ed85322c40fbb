"""Cross-validation for aar-train, studies and aar-deploy: fits run as jobs, and are kept so that work resumes."""
