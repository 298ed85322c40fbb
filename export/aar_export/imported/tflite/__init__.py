"""A .tflite file: an int8 one with TFLite Micro's bytes, and any other as a float graph."""
