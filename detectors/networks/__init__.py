"""The torch models, apart from any way of training them."""
