"""What every medium that can be seen shares: views, geometry, masking, residuals and previews."""
