"""Deep Semantic-Visual Alignment: attribute models that recognise classes they were never trained on."""
