"""What a shift can cost a model: certificates, and estimates."""
