"""`review`: a person checks random patches, which measures the detector and can mend it."""
