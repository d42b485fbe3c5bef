"""Read text: its words, sentences, passages, language and dates."""
