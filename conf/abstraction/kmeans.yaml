# k-means++ on Q*.
_target_: policysearch.KMeans
