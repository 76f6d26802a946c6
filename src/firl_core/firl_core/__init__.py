"""What the stages share: data types, configuration, transforms, files and models."""
