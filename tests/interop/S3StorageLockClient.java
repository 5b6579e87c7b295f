package org.apache.hudi.aws.transaction.lock;

import com.amazonaws.auth.EnvironmentVariableCredentialsProvider;
import com.amazonaws.client.builder.AwsClientBuilder.EndpointConfiguration;
import com.amazonaws.services.s3.AmazonS3;
import com.amazonaws.services.s3.AmazonS3ClientBuilder;
import com.amazonaws.services.s3.model.AmazonS3Exception;
import com.amazonaws.services.s3.model.ObjectMetadata;
import com.amazonaws.services.s3.model.PutObjectRequest;
import com.amazonaws.services.s3.model.S3Object;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.hudi.client.transaction.lock.StorageLockClient;
import org.apache.hudi.client.transaction.lock.models.LockGetResult;
import org.apache.hudi.client.transaction.lock.models.LockUpsertResult;
import org.apache.hudi.client.transaction.lock.models.StorageLockData;
import org.apache.hudi.client.transaction.lock.models.StorageLockFile;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.common.util.collection.Pair;

/**
 * Stands in for the class of this name in hudi-aws, which is not among the jars of the tests. It
 * makes the GET and the conditional PUT. The lock's path, content and rules stay Hudi's own.
 */
public class S3StorageLockClient implements StorageLockClient {
  private static final AmazonS3 STORE =
      AmazonS3ClientBuilder.standard()
          .withCredentials(new EnvironmentVariableCredentialsProvider())
          .withEndpointConfiguration(
              new EndpointConfiguration(System.getenv("AWS_ENDPOINT_URL"), "us-east-1"))
          .enablePathStyleAccess()
          .build();

  private final Pair<String, String> lock;

  public S3StorageLockClient(String owner, String uri, Properties settings) {
    lock = StorageLockClient.parseBucketAndPath(uri);
  }

  @Override
  public Pair<LockGetResult, Option<StorageLockFile>> readCurrentLockFile() {
    try (S3Object found = STORE.getObject(lock.getLeft(), lock.getRight())) {
      String tag = found.getObjectMetadata().getETag();
      var file = StorageLockFile.createFromStream(found.getObjectContent(), tag);
      return Pair.of(LockGetResult.SUCCESS, Option.of(file));
    } catch (AmazonS3Exception error) {
      if (error.getStatusCode() != 404) throw error;
      return Pair.of(LockGetResult.NOT_EXISTS, Option.empty());
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  @Override
  public Pair<LockUpsertResult, Option<StorageLockFile>> tryUpsertLockFile(
      StorageLockData data, Option<StorageLockFile> seen) {
    byte[] body = StorageLockFile.toByteArray(data);
    var size = new ObjectMetadata();
    size.setContentLength(body.length);
    var put =
        new PutObjectRequest(lock.getLeft(), lock.getRight(), new ByteArrayInputStream(body), size);
    if (seen.isPresent()) {
      put.putCustomRequestHeader("If-Match", '"' + seen.get().getVersionId() + '"');
    } else {
      put.putCustomRequestHeader("If-None-Match", "*");
    }
    try {
      var file = new StorageLockFile(data, STORE.putObject(put).getETag());
      return Pair.of(LockUpsertResult.SUCCESS, Option.of(file));
    } catch (AmazonS3Exception error) {
      if (error.getStatusCode() != 412) throw error;
      return Pair.of(LockUpsertResult.ACQUIRED_BY_OTHERS, Option.empty());
    }
  }

  // Only the audit of locks uses these two, and no test turns it on.

  @Override
  public Option<String> readObject(String uri, boolean checkFirst) {
    return Option.empty();
  }

  @Override
  public boolean writeObject(String uri, String content) {
    throw new UnsupportedOperationException(uri);
  }

  @Override
  public void close() {}
}
