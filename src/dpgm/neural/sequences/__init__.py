"""TopicRNN: a recurrent language model whose topics bias the words that are not stop words."""
