"""A Keras model, through TensorFlow's own converter and then as a float .tflite file."""
