providers:
  lab:
    type: openai
    base_url: http://127.0.0.1:40183/v1
default_model: lab/small
model_info:
  lab/small:
    input_price: 1000
    output_price: 5000
