"""The `transformers` detector: any object-detection model from the Hugging Face Hub."""
