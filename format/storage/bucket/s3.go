package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

// connectS3 finds credentials, region and endpoint as every AWS tool does.
func connectS3(ctx context.Context, name string, heard func()) (*service, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("found no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "+
			"AWS_PROFILE (%w)", err)
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Region, o.Retryer = cmp.Or(o.Region, "us-east-1"), s3Retryer()
		if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = buildable.WithTransportOptions(func(t *http.Transport) { tune(t, heard) })
		}
		o.HTTPClient = receipting{o.HTTPClient}
		if o.BaseEndpoint != nil { // look-alikes seldom have a host for each bucket, and many refuse the newer checksums
			o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
		}
	})
	options := client.Options()
	host := "S3 in " + options.Region
	if options.BaseEndpoint != nil {
		endpoint, err := url.Parse(*options.BaseEndpoint)
		if err != nil || endpoint.Host == "" || endpoint.User != nil {
			return nil, errors.New("AWS_ENDPOINT_URL must be a URL such as https://minio.example.com:9000, with no password")
		}
		host = endpoint.Host
	}
	bucket, err := s3blob.OpenBucket(ctx, client, name,
		&s3blob.Options{RequestChecksumCalculation: options.RequestChecksumCalculation})
	return &service{
		Bucket: bucket, host: host, pageSize: 1000, listedTag: s3ListedTag, reply: s3Reply,
		remove: func(ctx context.Context, key string) error {
			_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &name, Key: &key})
			return err
		},
		noBucket:    "create it, or check its name",
		denied:      "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and what they are allowed",
		unreachable: "check the network, AWS_ENDPOINT_URL and AWS_REGION",
	}, err
}

func s3Retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(failed int, _ error) (time.Duration, error) { return backoff(failed), nil })
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			// S3 asks for another try when two conditional writes overlap.
			if answer, _ := s3Reply(err); answer.code == "ConditionalRequestConflict" || networkCause(err) != nil {
				return aws.TrueTernary
			}
			return aws.UnknownTernary
		}))
	})
}

func s3ListedTag(object *blob.ListObject) string {
	var listed types.Object
	object.As(&listed)
	return aws.ToString(listed.ETag)
}

func s3Reply(err error) (reply, bool) {
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	cause, understood := errors.AsType[smithy.APIError](err)
	if !answered || !understood {
		return reply{}, false
	}
	return reply{
		status: response.HTTPStatusCode(), code: cause.ErrorCode(),
		region: response.Response.Header.Get("X-Amz-Bucket-Region"),
	}, true
}
