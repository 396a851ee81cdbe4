"""How boxes, polygons and keypoints follow the pixels. Shapely is imported only once there is a polygon."""
