"""Text as samples: which inputs take tokens, the tokenizers, and passages."""
