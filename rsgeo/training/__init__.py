"""Fine-tuning CLIP on captions, and training DSVA models, with Lightning."""
