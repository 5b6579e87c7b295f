<!-- Hadoop's S3 client, in the release of PySpark 3.5's Hadoop. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>parka</groupId>
  <artifactId>s3a</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-aws</artifactId>
      <version>3.3.4</version>
    </dependency>
  </dependencies>
</project>
