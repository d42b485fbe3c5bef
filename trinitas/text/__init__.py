"""Read text: its words, sentences, passages, language and dates, and the structure of Markdown and shell."""
