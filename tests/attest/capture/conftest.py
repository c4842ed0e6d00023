from tests.support.jobs import bench, ibm, service, stand_in
