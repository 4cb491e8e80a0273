"""Label emission-line measurements as H II region, planetary nebula or supernova remnant."""
