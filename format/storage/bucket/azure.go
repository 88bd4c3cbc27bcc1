package bucket

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
)

func connectAzure(ctx context.Context, name string, heard func()) (*service, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	tune(transport, heard)
	client, err := azureClient(name, &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport:       receipting{&http.Client{Transport: transport}},
		Retry:           policy.RetryOptions{MaxRetries: attempts - 1, RetryDelay: firstBackoff},
		PerCallPolicies: []policy.Policy{literalNames{}},
	}})
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(client.URL())
	if err != nil || address.Host == "" {
		return nil, errors.New("the BlobEndpoint of AZURE_STORAGE_CONNECTION_STRING is not a URL")
	}
	bucket, err := azureblob.OpenBucket(ctx, client, nil)
	return &service{
		Bucket: bucket, host: address.Host, pageSize: 5000, listedTag: azureListedTag, reply: azureReply,
		remove:   func(ctx context.Context, key string) error { return bucket.Delete(ctx, key) },
		noBucket: "create the container, or check its name and the account's",
		denied: "check AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or that the " +
			"identity is a Storage Blob Data Contributor",
		unreachable: "check the network, and AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING",
	}, err
}

// azureClient reads the variables that the az command does. The library's own errors may quote them.
func azureClient(name string, options *container.ClientOptions) (*container.Client, error) {
	if connection := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"); connection != "" {
		client, err := container.NewClientFromConnectionString(connection, name, options)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_CONNECTION_STRING is not a connection string: copy it again from " +
				"the account's access keys")
		}
		return client, nil
	}
	account := azureblob.NewDefaultServiceURLOptions()
	if account.AccountName == "" {
		return nil, errors.New("found no Azure account: set AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT")
	}
	token := strings.TrimPrefix(account.SASToken, "?")
	account.SASToken = ""
	root, err := azureblob.NewServiceURL(account)
	if err != nil {
		return nil, err
	}
	address := string(root) + "/" + name
	if key := os.Getenv("AZURE_STORAGE_KEY"); key != "" {
		credential, err := container.NewSharedKeyCredential(account.AccountName, key)
		if err != nil {
			return nil, errors.New("AZURE_STORAGE_KEY is not a key: copy it again from the account's access keys")
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	} else if token != "" {
		return container.NewClientWithNoCredential(address+"?"+token, options)
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, credential, options)
}

// literalNames undoes gocloud.dev's spelling of % # ? and the like as __0x25__. Other programs know nothing of it, and
// Delta's partition folders hold % often.
type literalNames struct{}

var respelt = regexp.MustCompile(`__0x[0-9a-f]+__`)

func (literalNames) Do(request *policy.Request) (*http.Response, error) {
	restore := func(text string) string {
		return respelt.ReplaceAllStringFunc(text, func(escape string) string {
			code, _ := strconv.ParseInt(strings.Trim(escape, "_"), 0, 32)
			return string(rune(code))
		})
	}
	address := request.Raw().URL
	if respelt.MatchString(address.Path) {
		address.Path, address.RawPath = restore(address.Path), ""
	}
	if query := address.Query(); respelt.MatchString(query.Get("prefix")) {
		query.Set("prefix", restore(query.Get("prefix")))
		address.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	return request.Next()
}

func azureListedTag(object *blob.ListObject) string {
	var listed container.BlobItem
	if !object.As(&listed) || listed.Properties.ETag == nil {
		return ""
	}
	return string(*listed.Properties.ETag)
}

func azureReply(err error) (reply, bool) {
	response, answered := errors.AsType[*azcore.ResponseError](err)
	if !answered {
		return reply{}, false
	}
	return reply{status: response.StatusCode, code: response.ErrorCode}, true
}
