"""Linear models, trees and binning. They work on arrays, and know nothing of surveys."""
