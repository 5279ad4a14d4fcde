"""`adjusted_mean`: a mean under nonresponse, from models of the response and the outcome."""
