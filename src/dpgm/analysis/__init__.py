"""What is asked of a fitted model, as plain functions of arrays."""

from dpgm.analysis.documents import best_documents
from dpgm.analysis.latents import neighbour_map, principal_plane
from dpgm.analysis.layout import topic_map, topic_similarity
from dpgm.analysis.neighbourhoods import joint_maps
from dpgm.analysis.words import relevant_words, word_frequencies

__all__ = [
    "best_documents",
    "joint_maps",
    "neighbour_map",
    "principal_plane",
    "relevant_words",
    "topic_map",
    "topic_similarity",
    "word_frequencies",
]
