"""A mean under nonresponse, from models of the response and of the outcome."""
