from tests.support.jobs import bench
