# k-means++ on Q*.
_target_: policysearch.abstraction.kmeans.KMeans
